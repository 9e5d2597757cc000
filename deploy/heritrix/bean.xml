<!-- For crawler-beans.cxml. Copy send-to-blobproc.groovy into the job directory, and add
     <ref bean="sendToBlobproc"/> to the list in fetchProcessors, after fetchHttp. -->
<bean id="sendToBlobproc" class="org.archive.modules.ScriptedProcessor">
  <property name="engineName" value="groovy"/>
  <property name="scriptSource">
    <bean class="org.archive.spring.ConfigFile">
      <property name="path" value="send-to-blobproc.groovy"/>
    </bean>
  </property>
</bean>
